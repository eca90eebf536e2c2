# The kernel benchmark loads this with ctypes, to time the core from the harness that times the peers.
add_library(tensorops_bench_core MODULE EXCLUDE_FROM_ALL kernels/core_entry.cc)
find_package(TBB CONFIG REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
target_link_libraries(tensorops_bench_core PRIVATE tensorops::proto Python::Module TBB::tbb)
# Calls within the module are then direct, as they are within a program.
target_link_options(tensorops_bench_core PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(tensorops_bench_core PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                                ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(call_bench EXCLUDE_FROM_ALL calls/call_bench.cc)
target_link_libraries(call_bench PRIVATE tensorops::proto)
