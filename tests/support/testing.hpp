#pragma once

// One program holds all tests, and `--device=cpu` or `--device=gpu` says which backend they run on.
// Tests in the suite "host" need no backend and run only with the first; those in "gpu" only with the second.
// Those in "data" need HFOPT_DATA, and those in "huge" need HFOPT_HUGE_TESTS=1, and those in "mpirun" a build
// with MPI.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "hf/core/backend/backend_access.hpp"
#include "hf/hf.hpp"

namespace hf::test {

Device device();

/// False with `--no-graphs`, which has the host drive every loop.
bool graphs_are_allowed();

/// On the device under test, and silent.
BackendHandle backend(BackendOptions options = {});

inline Backend& inside(const BackendHandle& handle) { return BackendAccess::backend(handle); }

/// A path under HFOPT_DATA.
std::string data_file(const std::string& name);

/// A path in the checkout. Tests run from its root.
inline const std::string bundled_table = "data/concrete.csv";

/// Runs the body once for each real type.
void for_both_types(const std::function<void(DType)>& body);

/// Standard normal entries.
Matrix random_matrix(Index rows, Index cols, std::uint64_t seed);

/// |actual - expected| / |expected|, in the Euclidean norm. Infinite if the shapes differ.
double relative_distance(const ConstView& actual, const ConstView& expected);

/// Equal to a relative tolerance, with no absolute one.
inline doctest::Approx near(double value, double tolerance) {
  return doctest::Approx(value).epsilon(tolerance).scale(0);
}

/// A new folder, removed at the end of the test.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string path(const std::string& name) const { return root_ / name; }
  /// Returns the path.
  std::string write(const std::string& name, const std::string& bytes) const;
  std::string read(const std::string& name) const;
  Index file_count() const;

 private:
  std::filesystem::path root_;
};

inline Table table_of(const std::string& text) { return read_table(Folder().write("t.csv", text)); }

void check_contains(const std::string& text, const std::vector<std::string>& parts);

/// The message of the exception, or a text that says there was none.
template <class Exception = InputError>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// Checks that the action throws an InputError whose message holds every part.
inline void check_rejected(const std::function<void()>& action, const std::vector<std::string>& parts) {
  check_contains(message_of(action), parts);
}

}  // namespace hf::test
