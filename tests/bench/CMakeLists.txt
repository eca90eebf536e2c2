# The kernel benchmark loads this with ctypes, to time the core from the harness that times the peers.
add_library(tensorops_bench_core MODULE EXCLUDE_FROM_ALL kernels/core_entry.cc)
target_link_libraries(tensorops_bench_core PRIVATE tensorops::proto)
set_target_properties(tensorops_bench_core PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                                ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(call_bench EXCLUDE_FROM_ALL calls/call_bench.cc)
target_link_libraries(call_bench PRIVATE tensorops::proto)
