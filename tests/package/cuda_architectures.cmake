# Run by cmake -P.
cmake_minimum_required(VERSION 3.23)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/cuda_architectures.cmake)

function(expect present expected)
  hfopt_default_cuda_architectures(chosen "${present}" "75;80;86;87;89;90;100;120")
  if(NOT chosen STREQUAL expected)
    message(FATAL_ERROR "The GPUs '${present}' get ${chosen}, not ${expected}")
  endif()
endfunction()

expect("" "75-real;80;90")
expect("61;89;90" "75-real;80;90")
expect("87" "75-real;80;90;87-real")
expect("120;120;100" "75-real;80;90;120-real;100-real")
expect("130" "75-real;80;90")
