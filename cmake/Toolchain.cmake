# Stops, with one message, at a CMake or a compiler that is too old.

function(tensorops_refuse_toolchain found)
  message(FATAL_ERROR "tensorops needs GCC 16 (or Clang 22) and CMake 4.4, but this is ${found}. "
                      "Put newer ones on the path, or use `./dev --conda`, which installs its own.")
endfunction()

function(tensorops_check_compiler)
  set(least_GNU 16)
  set(least_Clang 22)
  set(least ${least_${CMAKE_CXX_COMPILER_ID}})
  if(NOT least OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS least)
    set(found "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} (${CMAKE_CXX_COMPILER})")
    # The next run must look for a compiler again.
    unset(CMAKE_CXX_COMPILER CACHE)
    file(REMOVE_RECURSE ${CMAKE_BINARY_DIR}/CMakeFiles/${CMAKE_VERSION})
    tensorops_refuse_toolchain("${found}")
  endif()
endfunction()

if(CMAKE_VERSION VERSION_LESS 4.4)
  tensorops_refuse_toolchain("CMake ${CMAKE_VERSION}")
endif()
