# SPDX-License-Identifier: Apache-2.0
project('profd', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true'],
)

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments('-D_GNU_SOURCE', cc.get_supported_arguments(
  '-Wformat=2', '-Wimplicit-fallthrough', '-Wmissing-prototypes', '-Wpointer-arith', '-Wshadow',
  '-Wstrict-prototypes', '-Wundef', '-Wvla', '-Wwrite-strings', '-Wconversion',
  '-Wno-sign-conversion', '-Wno-unused-parameter', '-fstack-protector-strong',
), language: 'c')
add_project_link_arguments('-Wl,-z,relro', '-Wl,-z,now', language: 'c')

systemd = dependency('libsystemd')
json_c = dependency('json-c')
libdw = [dependency('libelf'), dependency('libdw')]
protobuf_c = dependency('libprotobuf-c')
zstd = dependency('libzstd')
zlib = dependency('zlib')
lzma = dependency('liblzma')
seccomp = dependency('libseccomp')
iberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h')
inih = dependency('inih')
xxhash = dependency('libxxhash')
libm = cc.find_library('m')
threads = dependency('threads')
pfm = cc.find_library('pfm', has_headers: 'perfmon/pfmlib.h', required: get_option('pfm'))
capstone = dependency('capstone', include_type: 'system', required: get_option('capstone'))
debuginfod = dependency('libdebuginfod', required: get_option('debuginfod'))
sqlite = dependency('sqlite3', required: get_option('sqlite'))
ncurses = dependency('ncursesw', include_type: 'system', required: get_option('ncurses'))
cmocka = dependency('cmocka', required: get_option('tests'))
protoc = find_program('protoc-c')

# Programs find each other by a relative path, so that an installed tree can be moved.
libexec = get_option('libexecdir') / 'profd'
libexec_from_bin = libexec
foreach part : get_option('bindir').split('/')
  libexec_from_bin = '..' / libexec_from_bin
endforeach

config = configuration_data()
config.set_quoted('PROFD_VERSION', meson.project_version())
config.set_quoted('PROFD_LIBEXEC_FROM_BIN', libexec_from_bin)
config.set10('HAVE_PFM', pfm.found())
config.set10('HAVE_CAPSTONE', capstone.found())
config.set10('HAVE_DEBUGINFOD', debuginfod.found())
config.set10('HAVE_SQLITE', sqlite.found())
config.set10('HAVE_NCURSES', ncurses.found())
configure_file(output: 'config.h', configuration: config)

top = include_directories('.')
everything = [systemd, json_c, libdw, protobuf_c, zstd, zlib, lzma, seccomp, iberty, inih, xxhash,
              libm, threads, sqlite, ncurses, pfm, capstone, debuginfod.partial_dependency(compile_args: true)]

# Until the set of files settles, the lists are found rather than written out.
list = ['sh', '-c', 'set -f; find "$0" -name "$1" $2 2>/dev/null | sort']

generated = []
generated_headers = []
foreach proto : (run_command(list, 'common', '*.proto', check: true).stdout() + run_command(list, 'client', '*.proto', check: true).stdout()).split()
  made = custom_target(input: proto, output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
    command: [protoc, '--proto_path', meson.current_source_dir() / fs.parent(proto), '--c_out=.',
              meson.current_source_dir() / proto])
  generated += made[0]
  generated_headers += made[1]
endforeach
foreach text : (run_command(list, 'daemon', '*.varlink', check: true).stdout() + run_command(list, 'client/web', '*.*', '-type f ! -name .* ! -name *.[ch]', check: true).stdout()).split()
  generated_headers += custom_target(input: text, output: '@PLAINNAME@.inc', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'])
endforeach

libraries = []
foreach part : ['daemon', 'client', 'common']
  sources = run_command(list, part, '*.c', '! -name main.c', check: true).stdout().split()
  libraries += static_library(part, sources, generated_headers, part == 'common' ? generated : [],
                              dependencies: everything)
endforeach

foreach name, where : {
  'profd': ['daemon/main.c', get_option('bindir')],
  'profctl': ['client/main.c', get_option('bindir')],
  'profd-resolver': ['common/resolver/sandboxed/main.c', libexec],
  'profd-finder': ['common/resolver/finder/main.c', libexec],
  'profd-merger': ['daemon/session/merger/main.c', libexec],
}
  if fs.exists(where[0])
    executable(name, where[0], generated_headers, dependencies: everything,
               link_with: [libraries[name == 'profctl' ? 1 : 0], libraries[2]],
               link_whole: name == 'profctl' ? libraries[1] : [],
               install: true, install_dir: where[1])
  endif
endforeach

if cmocka.found()
  foreach source : run_command(list, 'tests/unit', '*_test.c', check: true).stdout().split()
    name = fs.replace_suffix(source, '').substring(11).underscorify()
    support = run_command(list, fs.parent(source), '*.c', '-maxdepth 1 ! -name *_test.c',
                          check: true).stdout().split()
    test(name, executable(name, source, support, generated_headers,
                          link_with: [libraries[name.startswith('client') ? 1 : 0], libraries[2]],
                          c_args: ['-Wno-conversion',
                                   '-DTEST_SOURCE_DIR="@0@"'.format(meson.current_source_dir())],
                          dependencies: [everything, cmocka], build_by_default: false))
  endforeach
  foreach source : run_command(list, 'tests', '*_tool.c', check: true).stdout().split()
    executable(fs.stem(source), source, generated_headers, link_with: libraries,
               dependencies: everything, build_by_default: false)
  endforeach
endif

foreach folder : ['systemd', 'docs', 'scripts']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach
