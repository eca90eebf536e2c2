# find_package(tensorops) gives tensorops::core and tensorops::client. With COMPONENTS core, it gives
# only the first, and needs neither gRPC nor protobuf.

# The headers are C++23. The check stops CMake, which an optional search must not do.
if(tensorops_FIND_REQUIRED)
  include(${CMAKE_CURRENT_LIST_DIR}/Toolchain.cmake)
  tensorops_check_compiler()
endif()

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
find_dependency(hwy CONFIG)
find_dependency(TBB CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/core.cmake)

if(NOT tensorops_FIND_COMPONENTS STREQUAL "core")
  include(${CMAKE_CURRENT_LIST_DIR}/Grpc.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/client.cmake)
endif()
