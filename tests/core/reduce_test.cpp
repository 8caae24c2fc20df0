#include <cmath>

#include "hf/core/backend/buffer.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/random.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

void check_distance(int power_of_two, int runs) {
  CAPTURE(power_of_two);
  const Index size = Index{1} << power_of_two;
  Random random(3, Random::Use::probes);
  std::vector<float> a(size), b(size);
  long double squares = 0;
  for (Index k = 0; k < size; ++k) {
    a[k] = static_cast<float>(random.uniform());
    b[k] = static_cast<float>(random.uniform());
    const long double difference = static_cast<long double>(a[k]) - b[k];
    squares += difference * difference;
  }

  const BackendHandle handle = backend();
  Backend& device = inside(handle);
  const Buffer x(device, DType::f32, 1, size), y(device, DType::f32, 1, size),
      result(device, DType::f64, 1, 1);
  copy_in(device, as_row(ConstView(a)), x);
  copy_in(device, as_row(ConstView(b)), y);
  std::vector<double> results;
  for (int run = 0; run < runs; ++run) {
    device.run(op::Distance{x, y, result});
    results.push_back(device.read(result));
  }
  CHECK(results[0] == near(static_cast<double>(std::sqrt(squares)), 1e-10));
  CHECK(results == std::vector(runs, results[0]));
}

}  // namespace

TEST_CASE("the distance between long float32 vectors is accurate, and the same in every run") {
  for (const int power_of_two : {18, 20, 22}) check_distance(power_of_two, 100);
}

TEST_CASE("the distance between float32 vectors of 2^26 elements" * doctest::test_suite("slow")) {
  check_distance(26, 100);
}

TEST_CASE("a tensor of more than 2^31 elements" * doctest::test_suite("huge")) {
  const BackendHandle handle = backend();
  Backend& device = inside(handle);
  constexpr Index rows = (Index{1} << 21) + 3, cols = 1024;
  const Buffer matrix(device, DType::f32, rows, cols), sums(device, DType::f32, 1, cols),
      total(device, DType::f64, 1, 1);
  const Tensor flat = matrix.carve(0, 1, rows * cols, rows * cols), last_row = matrix.slice_rows(rows - 1, 1);

  device.run(op::Fill{flat, 1});
  device.run(op::Fill{last_row, 3});
  device.run(op::Multiply{matrix, matrix, matrix});
  device.run(op::Dot{flat, {}, total});
  CHECK(device.read(total) == (rows + 8) * cols);
  device.run(op::ColumnSum{matrix, sums});
  CHECK(to_matrix(device, sums)(0, cols - 1) == rows + 8);

  const Buffer row_sums(device, DType::f32, rows, 1);
  device.run(op::Fill{sums, 1});
  device.run(op::MatMul{.a = matrix, .b = sums, .out = row_sums, .transpose_b = true});
  CHECK(to_matrix(device, row_sums.slice_rows(rows - 2, 2)) == Matrix{{cols}, {9 * cols}});
  device.run(op::Softmax{matrix, {}, matrix});
  CHECK(to_matrix(device, last_row)(0, cols - 1) == 1.0 / cols);
}

}  // namespace hf::test
