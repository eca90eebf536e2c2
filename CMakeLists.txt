include(cmake/Toolchain.cmake)  # First, so that an old CMake gets our message.
cmake_minimum_required(VERSION 4.4)
project(tensorops VERSION 0.1.0 LANGUAGES C CXX)
tensorops_check_compiler()

option(TENSOROPS_BUILD_CLIENT "Build the client library, which needs gRPC and protobuf" ON)
# A project that embeds this one wants the libraries, and may lack what the programs need.
option(TENSOROPS_BUILD_PROGRAMS "Build the server and the command line" ${PROJECT_IS_TOP_LEVEL})
option(TENSOROPS_BUILD_TESTS "Build the tests" OFF)
option(TENSOROPS_BUILD_PYTHON "Build the Python package" OFF)
option(TENSOROPS_UNITY_BUILD "Compile the files of a folder together, which is much quicker" ON)
set(TENSOROPS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)
include(cmake/StandardLibrary.cmake)

add_subdirectory(core)
if(TENSOROPS_BUILD_CLIENT OR TENSOROPS_BUILD_PROGRAMS)
  add_subdirectory(proto)
  add_subdirectory(client)
endif()
if(TENSOROPS_BUILD_PROGRAMS)
  add_subdirectory(server)
  include(cmake/Install.cmake)
endif()

if(TENSOROPS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
