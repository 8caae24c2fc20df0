#include "tests/io/sample_files.hpp"

namespace hf::test {
namespace {

/// Two quantities with a gap in each, a category, and a class.
std::vector<float> mixed_cells(Index rows) {
  const Matrix random = random_matrix(rows, 2, 3);
  std::vector<float> cells;
  for (Index row = 0; row < rows; ++row) {
    cells.insert(cells.end(),
                 {static_cast<float>(1000 + random(row, 0)), static_cast<float>(row % 3 + 5),
                  static_cast<float>(random(row, 0) * random(row, 1)), random(row, 0) > 0 ? 1.0F : 0.0F});
  }
  cells[8] = cells[14] = NAN;
  return cells;
}

/// With a header whose length aligns the numbers, as NumPy's does.
std::string aligned_npy(const std::string& type, std::string shape, const std::string& data,
                        bool is_fortran = false) {
  while (npy_bytes(type, shape, "", is_fortran).size() % 16 != 0) shape += ' ';
  return npy_bytes(type, shape, data, is_fortran);
}

}  // namespace

TEST_CASE("a mapped table gives the model and the fit of one that is read") {
  const Folder folder;
  const std::string path =
      folder.write("t.npy", npy_bytes("'<f4'", "(4500, 4)", bytes_of(mixed_cells(4500))));
  const Table mapped = read_table(path, {.maps = true}), read = read_table(path);
  CHECK(mapped.number(4499, 1) == 7);
  CHECK(mapped.text(2, 0).empty());
  const BackendHandle handle = backend();
  for (ModelOptions options : {ModelOptions{.categorical = {"2"}},
                               {.targets = {"3"}, .loss = huber_loss(1)},
                               {.targets = {"3"}, .cell = Cell::elman}}) {
    options.hidden = {2};
    options.network.dtype = DType::f64;
    Model a(handle, mapped, options), b(handle, read, options);
    CHECK(a.describe() == b.describe());
    const FitOptions brief{
        .training = {.max_updates = 1, .cg = {.max_steps = 2}, .preconditioner_batch = 10}};
    const Fit of_mapped = fit(a, mapped, brief), of_read = fit(b, read, brief);
    CHECK(of_mapped.train.rows == of_read.train.rows);
    CHECK(of_mapped.train.loss == near(of_read.train.loss, 1e-10));
    const Table answers = a.predict(mapped);
    CHECK(answers.number(4499, answers.cols() - 1) ==
          near(b.predict(read).number(4499, answers.cols() - 1), 1e-10));
  }
}

TEST_CASE("a mapped table may have any type and order, and names a bad cell" * doctest::test_suite("host")) {
  const std::string twelve = bytes_of<std::int16_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, -11});
  for (const std::string& bytes :
       {npy_bytes("'>i2'", "(2, 3, 2)", twelve), npy_bytes("'<i2'", "(2, 3, 2)", twelve, true),
        npy_bytes("'|u1'", "(24,)", twelve), npy_bytes("'|S2'", "(1, 1)", "ab"),
        gzipped(npy_bytes("'<f8'", "(3,)", twelve))})
    CHECK(understood(bytes, {.maps = true}) == understood(bytes));
  check_rejected([&] { understood(npy_bytes("'<f8'", "(4,)", twelve), {.maps = true}); },
                 {"has 24 bytes", "promises 32"});
  std::vector<float> cells = mixed_cells(5000);
  cells[4 * 4999] = -INFINITY;
  const Folder folder;
  const Table table =
      read_table(folder.write("t.npy", npy_bytes("'<f4'", "(5000, 4)", bytes_of(cells))), {.maps = true});
  check_rejected([&] { Model(backend(), table); }, {"row 5000, column 1", "infinite"});
}

TEST_CASE("a mapped array is a view of its file" * doctest::test_suite("host")) {
  const Folder folder;
  const std::string twelve = bytes_of<float>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, -11});
  for (const std::string& bytes :
       {aligned_npy("'<f4'", "(2, 3, 2)", twelve), aligned_npy("'<f4'", "(4, 3)", twelve, true),
        aligned_npy("'<i8'", "(6,)", twelve)}) {
    const std::string path = folder.write("a.npy", bytes);
    CHECK(relative_distance(map_array(path).view, read_array(path)) == 0);
  }
  const auto rejects = [&](const std::string& bytes, const std::string& cause) {
    check_rejected([&] { map_array(folder.write("bad.npy", bytes)); }, {"bad.npy cannot be mapped", cause});
  };
  rejects(aligned_npy("'>f4'", "(12,)", twelve), "byte order");
  rejects(aligned_npy("'<f4'", "(2, 3, 2)", twelve, true), "C order");
  rejects(gzipped(aligned_npy("'<f4'", "(12,)", twelve)), "compressed");
  rejects("", "an .npy file");
  check_rejected([&] { map_array(folder.path("none.npy")); }, {"cannot read", "No such file"});
}

}  // namespace hf::test
