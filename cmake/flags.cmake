# For code that uses Eigen. GCC 12 warns about the deliberately undefined vectors in its own AVX-512 headers, under
# either name, depending on the level of optimisation (GCC bug 105593).
set(hfopt_eigen_options "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")

# The project's own compiler flags. They are private, so none reaches a program that links the library.
function(hfopt_set_flags target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  set(cxx -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Woverloaded-virtual)
  # Without this, position-independent code may not inline the library's own functions.
  list(APPEND cxx -fno-semantic-interposition)
  # CMake 3.25 cannot select C++20 for CUDA by itself.
  set(cuda -std=c++20 -Xcompiler=-Wall,-Wextra)
  # A program that sets no build type still wants a fast library.
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    list(APPEND cxx -O3 -DNDEBUG)
    list(APPEND cuda -O3 -DNDEBUG)
  endif()
  if(HFOPT_WERROR)
    list(APPEND cxx -Werror)
    list(APPEND cuda -Werror=all-warnings -Xcompiler=-Werror)
  endif()
  # One instruction set for the whole build: the linker would otherwise pick any copy of shared inline code.
  if(HFOPT_MARCH)
    list(APPEND cxx -march=${HFOPT_MARCH})
  endif()
  if(HFOPT_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
    list(APPEND cxx ${sanitizers} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
    target_link_options(${target} PUBLIC ${sanitizers})
  endif()
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${cxx}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda}>")
endfunction()

# Adds a program that links the library, and puts it at the top of the build folder.
function(hfopt_add_program target name)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE hfopt::hfopt)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  hfopt_set_flags(${target})
endfunction()
