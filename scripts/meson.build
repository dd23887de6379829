# SPDX-License-Identifier: Apache-2.0

shared = files('completion/candidates.sh')
custom_target(input: [shared, 'completion/bash.sh'], output: 'profctl', capture: true,
  command: ['cat', '@INPUT@'],
  install: true, install_dir: get_option('datadir') / 'bash-completion/completions')

# zsh looks at the first line for what a file completes, and on Debian only in a folder of its own.
zsh_folder = get_option('prefix') == '/usr' and fs.exists('/etc/debian_version') ? 'vendor-completions' : 'site-functions'
custom_target(input: [shared, 'completion/zsh.zsh'], output: '_profctl', capture: true,
  command: ['sh', '-c', 'echo "#compdef profctl"; cat "$@"', 'sh', '@INPUT@'],
  install: true, install_dir: get_option('datadir') / 'zsh' / zsh_folder)
