# Compiler settings, and the helpers that declare libraries.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  # Only the kernels gain from -O3, and it slows every other file's build.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  find_program(TENSOROPS_CCACHE ccache)
  if(TENSOROPS_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${TENSOROPS_CCACHE})
  endif()
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(TENSOROPS_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)

# Most of a file's compile time goes into the headers of the standard library, Abseil and protobuf,
# and into their templates. Compiling a folder's files as one unit pays for those once.
set(CMAKE_UNITY_BUILD ${TENSOROPS_UNITY_BUILD})
# GCC takes the files of such a unit for headers, where an anonymous namespace would be a mistake.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# Fused multiply-add would make results depend on the instruction set.
add_compile_options(-ffp-contract=off -fno-semantic-interposition -Wall -Wextra
                    -Wno-missing-field-initializers -Wno-psabi)
# GCC takes the unused room in a copied absl::InlinedVector for a read of uninitialised memory.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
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

# tensorops_unit(TARGET NAME GLOB...) adds sources that a unity build compiles together.
function(tensorops_unit target name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endfunction()

# tensorops_library(NAME FOLDER...) makes tensorops_NAME, also known as tensorops::NAME, from the
# sources and headers in these folders.
function(tensorops_library name)
  set(target tensorops_${name})
  add_library(${target} STATIC)
  add_library(tensorops::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(${target} PUBLIC cxx_std_23)
  foreach(folder IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER ${folder} unit)
    tensorops_unit(${target} ${unit} ${folder}/*.cc)
    file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.h)
    target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR} FILES ${headers})
  endforeach()
endfunction()
