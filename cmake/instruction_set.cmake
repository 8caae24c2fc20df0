# Sets HFOPT_MARCH. The default is x86-64-v3 where this machine has it, since that is nearly three times as fast as the
# baseline, and a program built for it still runs on almost any processor made since 2015.

if(NOT DEFINED HFOPT_MARCH)
  if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-march=")
    include(CheckCXXSourceRuns)
    check_cxx_source_runs("int main() { return !(__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")); }"
      HFOPT_MACHINE_HAS_AVX2)
  endif()
  set(HFOPT_MARCH "" CACHE STRING "The instruction set, such as native or x86-64-v3. Empty: the compiler's default")
  if(HFOPT_MACHINE_HAS_AVX2)
    set_property(CACHE HFOPT_MARCH PROPERTY VALUE x86-64-v3)
  endif()
endif()
