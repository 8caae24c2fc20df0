#include "cpu/processor_check.hpp"

#include <cstdio>
#include <cstdlib>

namespace hf::cpu {

// There is no caller yet to throw to, and the alternative is an illegal instruction.
[[gnu::constructor(101)]] void require_processor() {
#ifdef HFOPT_X86_LEVEL
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2") &&
      (HFOPT_X86_LEVEL < 4 || __builtin_cpu_supports("avx512vl")))
    return;
  std::fprintf(stderr,
               "hfopt: error: this build is for x86-64-v%d, which this processor is too old for; build it "
               "from source on this machine\n",
               HFOPT_X86_LEVEL);
  std::_Exit(1);
#endif
}

}  // namespace hf::cpu
