#include "tests/support/testing.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/random.hpp"

namespace hf::test {

BackendHandle backend(BackendOptions options) {
  options.device = device();
  options.graphs = options.graphs && graphs_are_allowed();
  options.log = {};
  return make_backend(options);
}

std::string data_file(const std::string& name) {
  const char* folder = std::getenv("HFOPT_DATA");
  return std::filesystem::path(folder == nullptr ? "" : folder) / name;
}

void for_both_types(const std::function<void(DType)>& body) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    INFO("in ", std::string(to_string(dtype)));
    body(dtype);
  }
}

Matrix random_matrix(Index rows, Index cols, std::uint64_t seed) {
  Random random(seed, Random::Use::probes);
  Matrix matrix(rows, cols);
  std::ranges::generate(matrix, [&] { return random.normal(); });
  return matrix;
}

double relative_distance(const ConstView& actual, const ConstView& expected) {
  if (actual.rows != expected.rows || actual.cols != expected.cols) return INFINITY;
  Matrix a(actual.rows, actual.cols), b = a;
  copy_on_host(actual, a);
  copy_on_host(expected, b);
  double difference = 0, size = 0;
  for (Index k = 0; k < a.rows() * a.cols(); ++k) {
    difference = std::hypot(difference, a.data()[k] - b.data()[k]);
    size = std::hypot(size, b.data()[k]);
  }
  return difference == 0 ? 0 : difference / size;
}

Folder::Folder() {
  std::string pattern = std::filesystem::temp_directory_path() / "hfopt-test-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  root_ = pattern;
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& bytes) const {
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

std::string Folder::read(const std::string& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(path(name), std::ios::binary).rdbuf();
  return bytes.str();
}

Index Folder::file_count() const { return std::distance(std::filesystem::directory_iterator(root_), {}); }

void check_contains(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    CHECK_MESSAGE(text.find(part) != std::string::npos, "'", part, "' is not in: ", text);
  }
}

}  // namespace hf::test
