# A user's project. scripts/check-packages copies it out of the checkout, with the README's program as main.cpp.
cmake_minimum_required(VERSION 3.23)
project(consumer LANGUAGES CXX)

if(WAY STREQUAL "subdirectory")
  add_subdirectory(${SOURCE} hfopt)
elseif(WAY STREQUAL "fetch")
  include(FetchContent)
  FetchContent_Declare(hfopt GIT_REPOSITORY file://${SOURCE} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(hfopt)
else()
  find_package(hfopt 0.1 REQUIRED OPTIONAL_COMPONENTS mpi)
endif()

if(TARGET hfopt_tests OR TARGET hfopt_cli OR CMAKE_POSITION_INDEPENDENT_CODE)
  message(FATAL_ERROR "hfopt has added targets or settings to this project")
endif()

get_target_property(include_folders hfopt::hfopt INTERFACE_INCLUDE_DIRECTORIES)
if("$<BUILD_INTERFACE:${hfopt_SOURCE_DIR}>" IN_LIST include_folders)
  message(FATAL_ERROR "hfopt has put all its folders on this project's include path")
endif()

add_executable(readme main.cpp)
target_link_libraries(readme PRIVATE hfopt::hfopt)

# Shared, as a plug-in would be, and then used beside the program's own Eigen.
find_package(Eigen3 REQUIRED CONFIG)
add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin PRIVATE hfopt::hfopt Eigen3::Eigen)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE plugin)

if(hfopt_WITH_MPI)
  add_executable(ranks ${SOURCE}/examples/ranks.cpp)
  target_link_libraries(ranks PRIVATE hfopt::mpi)
endif()
