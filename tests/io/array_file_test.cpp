#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

Matrix read_bytes(const std::vector<unsigned char>& bytes) {
  return read_array(Folder().write("a.idx", {bytes.begin(), bytes.end()}));
}

}  // namespace

TEST_CASE("IDX arrays of each kind" * doctest::test_suite("host")) {
  CHECK(read_bytes({0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 1, 2, 3, 255}) ==
        Matrix{{1, 2}, {3, 255}});
  CHECK(read_bytes({0, 0, 9, 1, 0, 0, 0, 1, 255}) == Matrix{{-1}});
  CHECK(read_bytes({0, 0, 11, 1, 0, 0, 0, 1, 1, 2}) == Matrix{{258}});
  CHECK(read_bytes({0, 0, 12, 1, 0, 0, 0, 1, 255, 255, 255, 254}) == Matrix{{-2}});
  CHECK(read_bytes({0, 0, 13, 1, 0, 0, 0, 1, 0x3F, 0xC0, 0, 0}) == Matrix{{1.5}});
  CHECK(read_bytes({0, 0, 14, 1, 0, 0, 0, 1, 0xC0, 4, 0, 0, 0, 0, 0, 0}) == Matrix{{-2.5}});
}

TEST_CASE("a damaged IDX file is refused before anything is allocated" * doctest::test_suite("host")) {
  check_rejected([] { read_bytes({'a', ',', 'b', '\n'}); }, {"not an .npy, .npz or IDX file"});
  check_rejected([] { read_bytes({0, 0, 7, 1, 0, 0, 0, 0}); }, {"type code 7"});
  check_rejected([] { read_bytes({0, 0, 8, 2, 0, 0, 0, 1}); }, {"cut short"});
  check_rejected([] { read_bytes({0, 0, 8, 1, 0, 0, 0, 3, 1, 2}); }, {"has 2 bytes", "promises 3"});
  check_rejected([] { read_bytes({0, 0, 8, 2, 255, 255, 255, 255, 255, 255, 255, 255, 1}); }, {"promises"});
}

TEST_CASE("MNIST's test set" * doctest::test_suite("data")) {
  const Matrix images = read_array(data_file("mnist/t10k-images-idx3-ubyte.gz"));
  CHECK(images.rows() == 10000);
  CHECK(images.cols() == 784);
  CHECK(read_array(data_file("mnist/t10k-labels-idx1-ubyte.gz")).rows() == 10000);
}

}  // namespace hf::test
