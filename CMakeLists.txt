cmake_minimum_required(VERSION 3.22)
project(tensorops VERSION 0.1.0 LANGUAGES C CXX)

option(TENSOROPS_BUILD_TESTS "Build the tests" OFF)
option(TENSOROPS_BUILD_PYTHON "Build the Python package" OFF)
option(TENSOROPS_WERROR "Treat warnings as errors" OFF)
set(TENSOROPS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)

add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(client)
# A project that embeds this one wants the libraries, and may lack what the server needs.
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(server)
  include(cmake/Install.cmake)
endif()

if(TENSOROPS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
