#pragma once

#include <sstream>

#include "hf/hf.hpp"

namespace hf::test {

/// Takes a file as a table, as an array, as a model and as equations. Each may refuse it with an InputError;
/// anything else is a fault. Returns how many took it.
inline int use_file(const BackendHandle& backend, const std::string& path) {
  int takers = 0;
  const auto attempt = [&](const auto& use) {
    try {
      use();
      ++takers;
    } catch (const InputError&) {
      return;
    }
  };
  attempt([&] {
    const Table table = read_table(path);
    std::ostringstream out;
    write_table(table, out);
    write_table(Model(backend, table, {.hidden = {0}}).predict(table), out);
  });
  attempt([&] { read_array(path); });
  attempt([&] { load_model(backend, path).describe(); });
  attempt([&] { solve(backend, read_equations(path), {.max_updates = 0, .hidden = {2}, .points = 8}); });
  return takers;
}

}  // namespace hf::test
