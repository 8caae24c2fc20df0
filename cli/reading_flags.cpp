#include "cli/reading_flags.hpp"

namespace hf::cli {

void add_text_flags(Flags& flags, ReadOptions& options) {
  flags.value("encoding", "NAME", options.encoding,
              "The character encoding of a text file, such as windows-1252. A byte-order mark in the file "
              "overrules it. Default: UTF-8.");
  flags.choice("header", options.header, {{"auto", std::nullopt}, {"yes", true}, {"no", false}},
               "Whether the first row holds the names of the columns. Default: auto, which decides from the "
               "first rows.");
  flags.action(
      "separator", "CHAR|tab|space",
      "The character that separates the cells of a row. Default: detected from the first lines.",
      [&](const std::string& text) {
        if (text.size() != 1 && text != "tab" && text != "space")
          throw InputError(fmt::format("expected one character, tab or space, not '{}'", text));
        options.separator = text == "tab" ? '\t' : text == "space" ? ' ' : text[0];
      },
      &options.separator);
  flags.choice("decimal", options.decimal_mark, {{"point", '.'}, {"comma", ','}},
               "Whether numbers are written as 1.5 or as 1,5. Default: detected from the first lines.");
  flags.value("skip", "N", options.skipped_lines,
              "Skip this many lines at the start of the file. Default: {}.");
}

void add_source_flags(Flags& flags, ReadOptions& options, const std::string& prefix) {
  const std::string table = prefix.empty() ? "the table" : "the test table";
  flags.value(
      prefix + "arrays", "NAME[,NAME]", options.arrays,
      "If " + table + " is an .npz file, read only these arrays, side by side. Default: all of its arrays.");
  flags.action(prefix + "labels", "FILE",
               "Read the targets of " + table + " from this second file, as MNIST needs.",
               [&](const std::string& text) { options.labels = text; });
}

}  // namespace hf::cli
