#include <fmt/core.h>

#include "hf/io/output_file.hpp"
#include "hf/io/report.hpp"
#include "hf/solver/update_fields.hpp"

namespace hf {
namespace {

template <class T>
std::string history_cell(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(to_string(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return fmt::format("{}", value);
  } else {
    return value ? history_cell(*value) : "";
  }
}

}  // namespace

void save_history(const Summary& summary, const std::filesystem::path& path) {
  std::string text;
  for_each_field_of_update([&](const char* name, auto /*field*/) { text.append(name) += ','; });
  text.back() = '\n';
  for (const Update& update : summary.history) {
    for_each_field_of_update(
        [&](const char* /*name*/, auto field) { text.append(history_cell(update.*field)) += ','; });
    text.back() = '\n';
  }
  write_file(path, text);
}

std::filesystem::path check_can_save_history(const std::filesystem::path& path) {
  return require_replaceable(path, "the history of a run",
                             [](std::string_view start) { return start.starts_with("number,stage,loss,"); });
}

}  // namespace hf
