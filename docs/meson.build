# SPDX-License-Identifier: Apache-2.0

scdoc = find_program('scdoc', required: false)
if scdoc.found()
  foreach page : ['profctl.1', 'profd.conf.5', 'profd.8']
    custom_target(input: page + '.scd', output: page, command: scdoc, feed: true, capture: true,
      install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
  endforeach
endif
