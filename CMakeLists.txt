cmake_minimum_required(VERSION 3.23...3.30)
project(hfopt VERSION 0.1.0 DESCRIPTION "Hessian-free optimization for neural networks" LANGUAGES CXX)

include(cmake/instruction_set.cmake)
set(HFOPT_CUDA AUTO CACHE STRING "Build the GPU backend: AUTO, ON or OFF")
option(HFOPT_WERROR "Treat warnings as errors" OFF)
option(HFOPT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(HFOPT_COMMAND "Build the hfopt command" ${PROJECT_IS_TOP_LEVEL})
option(HFOPT_TESTS "Build the tests, the benchmarks, the examples and the command" ${PROJECT_IS_TOP_LEVEL})
option(HFOPT_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(HFOPT_PYTHON_MODULE "Build the Python module" OFF)
option(HFOPT_UNPACK_PACKAGES "Unpack missing libraries from Debian's or Ubuntu's packages into the build folder" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# So that the library can be part of a plug-in or a Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)
include(cmake/flags.cmake)

add_library(hfopt STATIC)
add_library(hfopt::hfopt ALIAS hfopt)
target_compile_features(hfopt PUBLIC cxx_std_20)
set(header_root ${PROJECT_SOURCE_DIR})
if(NOT PROJECT_IS_TOP_LEVEL)
  # The parent may have a cpu/ or tests/ of its own, so it sees hf/ alone.
  set(header_root ${PROJECT_BINARY_DIR}/include)
  file(MAKE_DIRECTORY ${header_root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/hf ${header_root}/hf SYMBOLIC)
endif()
target_include_directories(hfopt INTERFACE
  $<BUILD_INTERFACE:${header_root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(hfopt PRIVATE
  $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  fmt::fmt OpenMP::OpenMP_CXX ZLIB::ZLIB)
target_compile_definitions(hfopt PRIVATE
  HFOPT_VERSION="${PROJECT_VERSION}"
  HFOPT_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
hfopt_set_flags(hfopt)

add_subdirectory(hf)
add_subdirectory(cpu)
add_subdirectory(gpu)

if(HFOPT_COMMAND OR HFOPT_TESTS)
  add_subdirectory(cli)
endif()
if(HFOPT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
if(HFOPT_PYTHON_MODULE)
  add_subdirectory(python)
endif()
if(HFOPT_INSTALL)
  include(cmake/install.cmake)
endif()
