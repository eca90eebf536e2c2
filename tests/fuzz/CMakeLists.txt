# `./dev soak` builds these with Clang. Elsewhere they are only linted.
function(tensorops_add_fuzzer name)
  if(TENSOROPS_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(${name} ${name}.cc)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${name}.cc)
  endif()
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# Tracing every comparison in the kernels' loops is slow, and helps only to guess a parser's constants.
if(TENSOROPS_SANITIZE MATCHES "fuzzer-no-link")
  target_compile_options(tensorops_core PRIVATE -fno-sanitize-coverage=trace-cmp)
endif()

tensorops_add_fuzzer(folder_fuzzer tensorops::store)
target_sources(folder_fuzzer PRIVATE ../server/simulated_disk.cc)
tensorops_add_fuzzer(npy_fuzzer tensorops::files)
tensorops_add_fuzzer(request_fuzzer tensorops::rpc)
tensorops_add_fuzzer(wire_fuzzer tensorops::proto)
