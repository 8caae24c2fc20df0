# Sets `result` to the default CUDA architectures, on a machine whose GPUs are `present`, such as "87", with a toolkit
# that can compile for `supported`.
#
# sm_80 code also runs on sm_86 and sm_89. The driver compiles PTX for any newer GPU, but only if it is no older than the
# toolkit. Jetson Orin (sm_87) runs no code for sm_80, so it needs that PTX too. Code for the machine's own GPUs
# depends on none of this.
function(hfopt_default_cuda_architectures result present supported)
  set(architectures 75-real 80 90)
  foreach(own IN LISTS present)
    if(own GREATER 75 AND own IN_LIST supported AND NOT own MATCHES "^(80|86|89|90)$")
      list(APPEND architectures ${own}-real)
    endif()
  endforeach()
  list(REMOVE_DUPLICATES architectures)
  set(${result} ${architectures} PARENT_SCOPE)
endfunction()

# The same for those GPUs alone. One that is newer than the toolkit gets PTX.
function(hfopt_cuda_architectures_of result present supported)
  set(architectures "")
  foreach(own IN LISTS present)
    if(own GREATER_EQUAL 75 AND own IN_LIST supported)
      list(APPEND architectures ${own}-real)
    elseif(own GREATER 90)
      list(APPEND architectures 90-virtual)
    endif()
  endforeach()
  list(REMOVE_DUPLICATES architectures)
  set(${result} "${architectures}" PARENT_SCOPE)
endfunction()
