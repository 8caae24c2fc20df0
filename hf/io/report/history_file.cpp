#include <fmt/core.h>

#include "hf/api/report.hpp"
#include "hf/fields.hpp"
#include "hf/io/file/output_file.hpp"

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
  Update blank;
  for_each_field(blank, [&](const std::string& name, const auto& /*value*/) { text.append(name) += ','; });
  text.back() = '\n';
  for (Update update : summary.history) {
    for_each_field(update, [&](const std::string& /*name*/, const auto& value) {
      text.append(history_cell(value)) += ',';
    });
    text.back() = '\n';
  }
  write_file(path, text);
}

std::filesystem::path check_can_save_history(const std::filesystem::path& path) {
  return require_replaceable(path, "the history of a run",
                             [](std::string_view start) { return start.starts_with("number,stage,loss,"); });
}

}  // namespace hf
