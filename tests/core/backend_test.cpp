#include <array>

#include <Eigen/Core>

#include "hf/core/backend/buffer.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/backend/transfer.hpp"
#include "tests/support/memory_meter.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {

TEST_CASE("views take vectors, Eigen matrices in either order, blocks, and any number type") {
  const BackendHandle handle = backend();
  Eigen::MatrixXd by_columns(2, 3);
  by_columns << 1, 2, 3, 4, 5, 6;
  const Eigen::Matrix<float, 2, 3, Eigen::RowMajor> by_rows = by_columns.cast<float>();
  const std::array<std::uint8_t, 6> bytes{1, 2, 3, 4, 5, 6};
  const std::array<std::int64_t, 6> backwards{6, 5, 4, 3, 2, 1};

  for (const ConstView& view : {ConstView(by_columns), ConstView(by_rows), ConstView(bytes.data(), 2, 3),
                                ConstView(&backwards[5], 2, 3, -3, -1)}) {
    Eigen::MatrixXf around = Eigen::MatrixXf::Zero(4, 5);
    kernels::scale(handle, 2, view, around.block(1, 1, 2, 3));
    CHECK(around.block(1, 1, 2, 3) == 2 * by_rows);
    CHECK(around.sum() == 42);
  }
  CHECK(kernels::dot(handle, Eigen::Vector3d(1, 2, 3), by_columns.row(1)) == 32);
  static_assert(!std::is_constructible_v<View, const std::vector<float>&>);
  static_assert(!std::is_constructible_v<View, ConstView>);
}

TEST_CASE("a loop runs while its condition holds, and sees new values each time it is started") {
  const BackendHandle handle = backend();
  Backend& device = inside(handle);
  const Buffer left(device, DType::f64, 1, 1), turns(device, DType::f64, 1, 1);
  const Loop loop = device.make_loop(left, [&] {
    device.run(op::Fill{op::add_to(left), -1});
    device.run(op::Fill{op::add_to(turns), 1});
  });
  for (const double count : {5, 0, 3}) {
    device.run(op::Fill{left, count});
    device.run(op::Fill{turns, 0});
    loop();
    CHECK(device.read(turns) == count);
  }
}

TEST_CASE("a buffer owns whole packs of 16 bytes, even if it is a column") {
  for (const auto& [rows, bytes] : {std::pair{1, 16U}, {2, 16U}, {3, 32U}}) {
    const MeteredBackend metered = make_metered_backend({.device = device()});
    const Buffer column(*metered.meter, DType::f64, rows, 1);
    CHECK(metered.meter->peak() == bytes);
  }
}

TEST_CASE("running out of memory is an error that leaves the backend usable") {
  const BackendHandle handle = backend();
  check_contains(
      message_of<DeviceError>([&] { Buffer(inside(handle), DType::f64, Index{1} << 30, Index{1} << 20); }),
      {"memory", "MB"});
  check_rejected([&] { Buffer(inside(handle), DType::f64, Index{1} << 40, Index{1} << 40); }, {"too large"});
  CHECK(kernels::norm(handle, std::array{3.0, 4.0}) == 5);
}

TEST_CASE("choosing a device" * doctest::test_suite("host")) {
  std::string log;
  const auto note = [&](std::string_view line) { log += line; };
  const GpuSurvey gpus = survey_gpus();
  const BackendHandle automatic = make_backend({.log = note});
  if (gpus.descriptions.empty()) {
    CHECK(automatic.device() == Device::cpu);
    CHECK(log == "using the CPU: " + gpus.why_none);
    CHECK(message_of<DeviceError>([] { make_backend({.device = Device::gpu}); }) == gpus.why_none);
  } else {
    CHECK(automatic.device() == Device::gpu);
    CHECK(log.empty());
  }
  CHECK_THROWS_AS(make_backend({.device = Device::gpu, .gpu_index = 999}), DeviceError);
  check_rejected([] { make_backend({.threads = -2}); }, {"threads", "-2"});

  log.clear();
  CHECK(make_backend({.device = Device::cpu, .math = Math::tf32, .log = note}).math() == Math::exact);
  check_contains(log, {"using exact math", "no tf32"});
}

}  // namespace hf::test
