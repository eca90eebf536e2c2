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

# `./dev bench durable` and `./dev lint` install RocksDB, and say where.
find_path(ROCKSDB_INCLUDE_DIR rocksdb/db.h PATHS $ENV{TENSOROPS_ROCKSDB}/include NO_DEFAULT_PATH)
find_library(ROCKSDB_LIBRARY rocksdb PATHS $ENV{TENSOROPS_ROCKSDB}/lib NO_DEFAULT_PATH)
if(ROCKSDB_INCLUDE_DIR AND ROCKSDB_LIBRARY)
  add_executable(durable_peers EXCLUDE_FROM_ALL)
  tensorops_unit(durable_peers peers durable/*.cc)
  target_include_directories(durable_peers PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(durable_peers SYSTEM PRIVATE ${ROCKSDB_INCLUDE_DIR})
  target_compile_options(durable_peers PRIVATE -O3 -march=native)
  target_link_libraries(durable_peers PRIVATE ${ROCKSDB_LIBRARY} Threads::Threads)
endif()
