# Run by cmake -P.
cmake_minimum_required(VERSION 3.23)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/cuda_architectures.cmake)

function(expect present expected expected_alone)
  hfopt_default_cuda_architectures(chosen "${present}" "75;80;86;87;89;90;100;120")
  hfopt_cuda_architectures_of(alone "${present}" "75;80;86;87;89;90;100;120")
  if(NOT chosen STREQUAL expected OR NOT alone STREQUAL expected_alone)
    message(FATAL_ERROR "The GPUs '${present}' get ${chosen} and ${alone}, not ${expected} and ${expected_alone}")
  endif()
endfunction()

expect("" "75-real;80;90" "")
expect("61;89;90" "75-real;80;90" "89-real;90-real")
expect("87" "75-real;80;90;87-real" "87-real")
expect("120;120;100" "75-real;80;90;120-real;100-real" "120-real;100-real")
expect("130" "75-real;80;90" "90-virtual")
