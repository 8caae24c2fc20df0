cmake_minimum_required(VERSION 3.22)
project(hfopt VERSION 0.1.0 DESCRIPTION "Hessian-free optimization for neural networks" LANGUAGES CXX)

set(HFOPT_CUDA AUTO CACHE STRING "Build the GPU backend: AUTO, ON or OFF")
set(HFOPT_MARCH "" CACHE STRING "The instruction set, such as native or x86-64-v3. Empty: the compiler's default")
option(HFOPT_WERROR "Treat warnings as errors" OFF)
option(HFOPT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(HFOPT_PROGRAMS "Build the command, the benchmarks, the examples and the tests" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/cuda.cmake)
include(cmake/flags.cmake)

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)

add_library(hfopt STATIC)
add_library(hfopt::hfopt ALIAS hfopt)
target_compile_features(hfopt PUBLIC cxx_std_20)
target_include_directories(hfopt PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(hfopt PRIVATE Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ZLIB::ZLIB)
target_compile_definitions(hfopt PRIVATE
  HFOPT_VERSION="${PROJECT_VERSION}"
  HFOPT_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
hfopt_set_flags(hfopt)

add_subdirectory(hf)
add_subdirectory(cpu)
add_subdirectory(gpu)

if(HFOPT_PROGRAMS)
  enable_testing()
  # Static, so that the programs run on machines that have only Boost's headers.
  set(Boost_USE_STATIC_LIBS ON)
  find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)
  add_subdirectory(cli)
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
