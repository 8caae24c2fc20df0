#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct gzFile_s;

namespace hf {

/// The bytes of a file, or of standard input for "-", decompressed if they are gzip. It never seeks, so pipes
/// work. Every fault is an InputError with the name and the cause.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }

  /// Up to that many of the next bytes, which stay unread.
  std::string_view peek(std::size_t count);
  /// Appends up to `count` bytes. False if there were none.
  bool read(std::string& bytes, std::size_t count);
  std::string read_all();

  /// How much of the file has been read, from 0 to 1, if its size is known.
  std::optional<double> share_read() const;

 private:
  void read_from_file(std::string& bytes, std::size_t count);

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  double size_ = 0;
  std::string peeked_;
};

}  // namespace hf
