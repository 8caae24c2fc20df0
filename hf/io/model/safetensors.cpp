#include "hf/io/model/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "hf/core/base/require.hpp"
#include "hf/core/base/tensor.hpp"
#include "hf/io/file/json.hpp"

namespace hf::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are copied as they lie in memory");

constexpr std::size_t length_bytes = sizeof(std::uint64_t);
constexpr const char* metadata_key = "__metadata__";

Array parse_array(const std::string& name, const nlohmann::json& entry, std::string_view data) {
  const std::string type = entry.at("dtype");
  require(type == "F32" || type == "F64", "tensor '{}' is {}, not F32 or F64", name, type);
  Array array{type == "F32" ? DType::f32 : DType::f64, entry.at("shape"), {}};
  const std::uint64_t begin = entry.at("data_offsets").at(0), end = entry.at("data_offsets").at(1);
  require(begin <= end && end <= data.size(), "it is cut short: tensor '{}' ends at byte {} of {}", name, end,
          data.size());
  // In double, which cannot overflow and is exact for any size that a file can have.
  auto bytes = static_cast<double>(element_size(array.dtype));
  for (const Index size : array.shape) bytes *= size < 0 ? NAN : static_cast<double>(size);
  require(bytes == static_cast<double>(end - begin), "the shape of tensor '{}' does not fit its {} bytes",
          name, end - begin);
  array.bytes = data.substr(begin, end - begin);
  return array;
}

}  // namespace

std::string serialize(const Contents& contents) {
  nlohmann::json header{{metadata_key, contents.metadata}};
  // The wider types come first, so that every tensor is aligned.
  std::vector<const std::pair<const std::string, Array>*> in_order;
  in_order.reserve(contents.arrays.size());
  for (const auto& entry : contents.arrays) in_order.push_back(&entry);
  std::stable_partition(in_order.begin(), in_order.end(),
                        [](const auto* entry) { return entry->second.dtype == DType::f64; });
  std::size_t offset = 0;
  for (const auto* entry : in_order) {
    const auto& [name, array] = *entry;
    header[name] = {{"dtype", array.dtype == DType::f32 ? "F32" : "F64"},
                    {"shape", array.shape},
                    {"data_offsets", {offset, offset + array.bytes.size()}}};
    offset += array.bytes.size();
  }
  // Padding with spaces aligns the elements for readers that map the file.
  std::string text = header.dump();
  text.resize(round_up(std::ssize(text), 8), ' ');

  const std::uint64_t length = text.size();
  std::string file(length_bytes, '\0');
  std::memcpy(file.data(), &length, length_bytes);
  file += text;
  file.reserve(file.size() + offset);
  for (const auto* entry : in_order) file += entry->second.bytes;
  return file;
}

bool is_start_of_file(std::string_view start) {
  return start.size() > length_bytes && start[length_bytes] == '{';
}

Contents parse(std::string_view file) {
  require(is_start_of_file(file), "it is not a safetensors file");
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), length_bytes);
  require(length <= file.size() - length_bytes, "it is cut short inside its header");
  const auto header = parse_shallow_json<nlohmann::json>(file.substr(length_bytes, length));

  Contents contents;
  std::size_t unclaimed = file.size() - length_bytes - length;
  for (const auto& [name, entry] : header.items()) {
    if (name == metadata_key) {
      entry.get_to(contents.metadata);
      continue;
    }
    const Array& array = contents.arrays[name] = parse_array(name, entry, file.substr(length_bytes + length));
    require(array.bytes.size() <= unclaimed, "its tensors overlap");
    unclaimed -= array.bytes.size();
  }
  return contents;
}

}  // namespace hf::safetensors
