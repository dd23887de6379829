# SPDX-License-Identifier: Apache-2.0

# systemd looks in these folders under both /usr and /usr/local.
configure_file(input: 'profd.service.in', output: 'profd.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
install_data('profd.sysusers', rename: 'profd.conf', install_dir: 'lib/sysusers.d')

# A sample to copy to /etc, so that installing never overwrites a host's own settings.
install_data('profd.conf', install_dir: get_option('datadir') / 'doc/profd')
