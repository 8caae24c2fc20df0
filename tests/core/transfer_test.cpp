#include "hf/core/backend/transfer.hpp"

#include <cmath>
#include <limits>

#include "tests/support/testing.hpp"

namespace hf::test {

TEST_CASE("a copy to integers takes their whole range, and names the row of a number outside it" *
          doctest::test_suite("host")) {
  const std::int64_t least = std::numeric_limits<std::int32_t>::min(),
                     most = std::numeric_limits<std::int32_t>::max();
  const auto check_from = [&]<class T>(const std::vector<T>& misfits) {
    std::vector<T> values{static_cast<T>(least), static_cast<T>(most)};
    std::vector<std::int32_t> copies(2);
    copy_on_host(values, copies);
    CHECK(copies[0] == least);
    CHECK(copies[1] == most);
    for (const T misfit : misfits) {
      values[1] = misfit;
      check_rejected([&] { copy_on_host(values, copies); }, {"row 1", "fits i32"});
    }
  };
  check_from(std::vector<std::int64_t>{least - 1, most + 1});
  check_from(std::vector<double>{-0x1p31 - 1, 0x1p31, 0.5, NAN, INFINITY});
}

}  // namespace hf::test
