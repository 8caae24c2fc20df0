# Finds the libraries that have no CMake package on Debian. The installed package reads this file too.

# Defines hfopt::NAME, or else adds the Debian package to hfopt_missing.
macro(hfopt_find_plain debian_package name header)
  find_library(HFOPT_${name}_LIBRARY ${name})
  find_path(HFOPT_${name}_INCLUDE_DIR ${header})
  if(NOT HFOPT_${name}_LIBRARY OR NOT HFOPT_${name}_INCLUDE_DIR)
    list(APPEND hfopt_missing ${debian_package})
  elseif(NOT TARGET hfopt::${name})
    add_library(hfopt::${name} UNKNOWN IMPORTED)
    set_target_properties(hfopt::${name} PROPERTIES
      IMPORTED_LOCATION ${HFOPT_${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${HFOPT_${name}_INCLUDE_DIR})
  endif()
endmacro()

macro(hfopt_find_plain_libraries)
  hfopt_find_plain(libminizip-dev minizip minizip/unzip.h)
  hfopt_find_plain(libutf8proc-dev utf8proc utf8proc.h)
endmacro()
