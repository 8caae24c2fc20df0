#pragma once

// Users' text, which is UTF-8, for comparing and for messages.

#include <string>
#include <string_view>
#include <vector>

namespace hf {

/// The same for two texts that differ only in letter case or in Unicode's normal form.
std::string case_folded(std::string_view text);

/// The start of a word from a file, fit for a message: in one line, and cut between characters.
std::string excerpt(std::string_view word);

/// The items with commas between them, and the middle left out if they are many.
std::string short_list(const std::vector<std::string>& items);

}  // namespace hf
