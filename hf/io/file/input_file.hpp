#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct z_stream_s;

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
  // These return how many bytes they wrote, which is 0 only at the end.
  std::size_t read_stored(char* bytes, std::size_t count);
  std::size_t read_inflated(char* bytes, std::size_t count);

  void read_from_file(std::string& bytes, std::size_t count);

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  double size_ = 0, stored_read_ = 0;
  std::string peeked_;
  std::shared_ptr<z_stream_s> gzip_;  ///< Null for a plain file.
  std::string packed_;                ///< What `gzip_` reads.
};

}  // namespace hf
