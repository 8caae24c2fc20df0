#include <fstream>

#include <nlohmann/json.hpp>

#include "tests/io/sample_files.hpp"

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

TEST_CASE("NumPy's orders, types, text and records" * doctest::test_suite("host")) {
  const std::string twelve = bytes_of<std::int8_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, -11});
  const Folder folder;
  CHECK(read_array(folder.write("c", npy_bytes("'|i1'", "(2, 3, 2)", twelve))) ==
        Matrix{{0, 1, 2, 3, 4, 5}, {6, 7, 8, 9, 10, -11}});
  CHECK(read_array(folder.write("f", gzipped(npy_bytes("'|i1'", "(2, 3, 2)", twelve, true)))) ==
        Matrix{{0, 6, 2, 8, 4, 10}, {1, 7, 3, 9, 5, -11}});
  CHECK(read_array(folder.write("z", small_npz()), "y") == Matrix{{5}, {11}, {19}});
  CHECK(understood(npy_bytes("'>u2'", "()", "\1\2")) == "column1\n258\n");
  CHECK(understood(npy_bytes("'<c8'", "(1,)", bytes_of<float>({1.5, -2}))) == "column1,column2\n1.5,-2\n");
  CHECK(understood(npy_bytes("[('size', '<f4'), ('', '|V1'), ('kind', '<U3')]", "(1L,)",
                             bytes_of<float>({2.5}) + "x" + bytes_of<char32_t>({U'\u00E9', U't', 0}))) ==
        "size,kind\n2.5,\u00E9t\n");
  CHECK(understood(small_npz("_train")) == "y,x_1,x_2\n5,1,2\n11,3,4\n19,5,7\n");
}

TEST_CASE("a NumPy file that is no table is refused with the cause" * doctest::test_suite("host")) {
  const auto rejects = [](const std::string& bytes, const std::vector<std::string>& parts) {
    check_rejected([&] { understood(bytes); }, parts);
  };
  rejects(npy_bytes("'<f8'", "(9999999999, 9999999999)", "12345678"), {"has 8 bytes", "promises"});
  rejects(npy_bytes("'<f8'", "(-1,)", "12345678"), {"impossible shape"});
  rejects(npy_bytes("'<f8'", "(0, 3)", ""), {"no elements"});
  rejects(npy_bytes("'|O'", "(1,)", "x"), {"Python objects", "astype"});
  rejects(npy_bytes("'<M8[s]'", "(1,)", "12345678"), {"'<M8[s]'"});
  rejects(npy_bytes("'<f8", "(1,)", "12345678"), {"damaged header"});
  rejects(zip_bytes({{"xl/workbook.xml", "<x/>"}}), {"spreadsheet", "CSV"});
  const std::string one = npy_bytes("'|u1'", "(1,)", "a"), two = npy_bytes("'|u1'", "(2,)", "ab");
  rejects(zip_bytes({{"a.npy", one}, {"b.npy", two}}), {"'b', with 2 rows", "`arrays`"});
  rejects(zip_bytes({{"x_train.npy", one}, {"x_test.npy", one}}), {"several splits", "`arrays`"});
  std::string damaged = small_npz();
  damaged[damaged.find("}\n") + 3] ^= 1;
  rejects(damaged, {"array 'y'", "checksum"});
  rejects(small_npz().substr(0, 200), {"cut short"});
}

TEST_CASE("arrays that NumPy wrote" * doctest::test_suite("data")) {
  Index read = 0;
  for (const char* folder : {"formats/npyio", "formats/numpy-written"}) {
    for (const auto& entry : std::filesystem::directory_iterator(data_file(folder))) {
      const std::string name = entry.path().filename();
      INFO(name);
      if (name.starts_with("xy")) CHECK(read_array(entry.path(), "x") == Matrix{{0, 1, 2}, {3, 4, 5}});
      if (!name.ends_with("_2x3_corder.npy") &&
          !(name.starts_with("be_") || name.starts_with("v") || name == "f2.npy"))
        continue;
      CHECK(read_array(entry.path()) == Matrix{{0, 1, 2}, {3, 4, 5}});
      ++read;
    }
  }
  CHECK(read == 16);
}

TEST_CASE("the files of csv-spectrum" * doctest::test_suite("data")) {
  for (const auto& entry : std::filesystem::directory_iterator(data_file("formats/csv-spectrum/csvs"))) {
    const Table table = read_table(entry.path());
    const auto rows = nlohmann::json::parse(
        std::ifstream(data_file("formats/csv-spectrum/json/" + entry.path().stem().string() + ".json")));
    REQUIRE(table.rows() == std::ssize(rows));
    for (Index row = 0; row < table.rows(); ++row) {
      for (Index col = 0; col < table.cols(); ++col) {
        const std::string cell = rows[row].at(table.name(col));
        CHECK((std::isnan(table.number(row, col)) ? table.text(row, col) == cell
                                                  : table.number(row, col) == std::stod(cell)));
      }
    }
  }
}

TEST_CASE("MNIST's test set" * doctest::test_suite("data")) {
  const Matrix images = read_array(data_file("mnist/t10k-images-idx3-ubyte.gz"));
  CHECK(images.rows() == 10000);
  CHECK(images.cols() == 784);
  CHECK(read_array(data_file("mnist/t10k-labels-idx1-ubyte.gz")).rows() == 10000);
}

}  // namespace hf::test
