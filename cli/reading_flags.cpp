#include "cli/reading_flags.hpp"

namespace hf::cli {

void add_text_flags(Flags& flags, ReadOptions& options) {
  flags.value("encoding", "NAME", options.encoding,
              "of text without a byte-order mark, such as windows-1252 (UTF-8)");
  flags.choice("header", options.header, {{"auto", std::nullopt}, {"yes", true}, {"no", false}},
               "whether the first row holds names (auto)");
  flags.action("separator", "CHAR|tab|space", "between cells (from the first lines)",
               [&](const std::string& text) {
                 if (text.size() != 1 && text != "tab" && text != "space")
                   throw InputError(fmt::format("expected one character, tab or space, not '{}'", text));
                 options.separator = text == "tab" ? '\t' : text == "space" ? ' ' : text[0];
               });
  flags.choice("decimal", options.decimal_mark, {{"point", '.'}, {"comma", ','}},
               "the decimal mark (from the first lines)");
  flags.value("skip", "N", options.skipped_lines, "lines to pass over at the start ({})");
}

void add_source_flags(Flags& flags, ReadOptions& options, const std::string& prefix) {
  const std::string table = prefix.empty() ? "the table" : "the test table";
  flags.value(prefix + "arrays", "NAME[,NAME]", options.arrays,
              "the arrays of an .npz file that make " + table + " (all)");
  flags.action(prefix + "labels", "FILE", "a second file with the targets of " + table,
               [&](const std::string& text) { options.labels = text; });
}

}  // namespace hf::cli
