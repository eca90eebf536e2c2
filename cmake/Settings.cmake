# Compiler settings, and the helper that declares a library.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  # Only the kernels gain from -O3, and it slows every other file's build.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(TENSOROPS_CCACHE ccache)
  if(TENSOROPS_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${TENSOROPS_CCACHE})
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Fused multiply-add would make results depend on the instruction set.
add_compile_options(-ffp-contract=off -fno-semantic-interposition -Wall -Wextra
                    -Wno-missing-field-initializers -Wno-psabi)
if(TENSOROPS_WERROR)
  add_compile_options(-Werror)
endif()
if(TENSOROPS_SANITIZE)
  add_compile_options(-fsanitize=${TENSOROPS_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENSOROPS_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
# Newer Abseil deprecates MutexLock(&mutex) and Lock(), the only spellings that Debian's has.
if(absl_VERSION VERSION_GREATER_EQUAL 20250814)
  add_compile_options(-Wno-deprecated-declarations)
endif()

# tensorops_library(NAME GLOB...) makes tensorops_NAME, also known as tensorops::NAME.
function(tensorops_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(tensorops_${name} STATIC ${sources})
  add_library(tensorops::${name} ALIAS tensorops_${name})
  set_target_properties(tensorops_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(tensorops_${name} PUBLIC cxx_std_20)
  target_include_directories(tensorops_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
endfunction()
