# Sets HFOPT_WITH_CUDA, and enables the CUDA language if so.

set(HFOPT_WITH_CUDA OFF)
if(HFOPT_CUDA STREQUAL "AUTO" OR HFOPT_CUDA)
  find_package(CUDAToolkit 12.0 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(HFOPT_WITH_CUDA ON)
  elseif(NOT HFOPT_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "HFOPT_CUDA is on, but no CUDA Toolkit 12.0 or newer was found")
  endif()
endif()

if(HFOPT_WITH_CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "" FORCE)
  endif()
  # "native" fails on a machine without a GPU. sm_80 code also runs on sm_86 and sm_89, and the driver
  # compiles the sm_90 PTX for anything newer.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  enable_language(CUDA)
  message(STATUS "hfopt: building the GPU backend with CUDA ${CUDAToolkit_VERSION}")
else()
  message(STATUS "hfopt: building for the CPU only (the GPU backend needs CUDA 12.0 or newer)")
endif()
