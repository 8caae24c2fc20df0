// The entry point for libFuzzer, which scripts/fuzz builds.

#include <sys/mman.h>
#include <unistd.h>

#include "hf/io/model/model_json.hpp"
#include "hf/net/layer/layout.hpp"
#include "tests/fuzz/use_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const hf::BackendHandle backend =
      hf::make_backend({.device = hf::Device::cpu, .threads = 1, .log = {}});
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size)) std::abort();
  hf::test::use_file(backend, "/proc/self/fd/" + std::to_string(file));
  // Within a model, the checksum would keep every change from this parser.
  if (size == 0 || data[0] != '{') return 0;
  try {
    const hf::ModelDescription description = hf::parse_description({data, size}, {});
    hf::Layout(description.architecture, description.dtype).tensors();
  } catch (const hf::InputError&) {
    return 0;
  } catch (const hf::Json::exception&) {
    return 0;
  }
  return 0;
}
