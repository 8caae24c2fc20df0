// The offsets are those of PKWARE's APPNOTE.TXT, section 4.3.

#include "hf/io/zip_file.hpp"

#include <algorithm>

#include <zlib.h>

#include "hf/core/memory_limit.hpp"
#include "hf/core/require.hpp"
#include "hf/io/stored_array.hpp"
#include "hf/io/text_encoding.hpp"

namespace hf {
namespace {

/// A part of the archive, which checks each access.
class ZipBytes {
 public:
  ZipBytes(std::string_view bytes, const std::string& source) : bytes_(bytes), source_(&source) {}

  void require_whole(bool holds) const {
    require(holds, "{} is cut short or damaged; copy or write it again", *source_);
  }

  ZipBytes part(std::uint64_t first, std::uint64_t size) const {
    require_whole(first <= bytes_.size() && size <= bytes_.size() - first);
    return {bytes_.substr(first, size), *source_};
  }
  ZipBytes from(std::uint64_t first) const {
    return part(first, bytes_.size() - std::min<std::uint64_t>(first, bytes_.size()));
  }

  ZipBytes record(std::uint64_t first, std::string_view signature) const {
    require_whole(from(first).bytes_.starts_with(signature));
    return from(first);
  }

  std::uint64_t integer(std::uint64_t first, std::size_t size) const {
    return load_integer(part(first, size).bytes_, false);
  }
  std::string_view view() const { return bytes_; }

 private:
  std::string_view bytes_;
  const std::string* source_;
};

/// Replaces the sizes and the offset that did not fit 32 bits.
void read_wide_fields(ZipBytes extra, std::initializer_list<std::uint64_t*> fields) {
  for (; extra.view().size() >= 4 && extra.integer(0, 2) != 1; extra = extra.from(4 + extra.integer(2, 2))) {
  }
  std::uint64_t at = 4;
  for (std::uint64_t* field : fields) {
    if (*field != 0xFFFF'FFFF) continue;
    *field = extra.integer(at, 8);
    at += 8;
  }
}

bool inflate_all(std::string_view packed, std::string& room) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  int status = Z_OK;
  while (status == Z_OK) {
    constexpr std::size_t most = std::size_t{1} << 30;
    stream.avail_in = static_cast<uInt>(std::min(packed.size() - stream.total_in, most));
    stream.avail_out = static_cast<uInt>(std::min(room.size() - stream.total_out, most));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return status == Z_STREAM_END && stream.total_out == room.size();
}

}  // namespace

std::vector<ZipEntry> list_zip(std::string_view archive, const std::string& source) {
  const ZipBytes all(archive, source);
  const std::uint64_t end = archive.rfind("PK\5\6");
  std::uint64_t count = all.from(end).integer(10, 2), at = all.from(end).integer(16, 4);
  if (end >= 20 && all.from(end - 20).view().starts_with("PK\6\7")) {
    const ZipBytes wide = all.record(all.integer(end - 12, 8), "PK\6\6");
    count = wide.integer(32, 8);
    at = wide.integer(48, 8);
  }
  std::vector<ZipEntry> entries;
  std::uint64_t unclaimed = archive.size();
  for (; count > 0; --count) {
    const ZipBytes listed = all.record(at, "PK\1\2");
    const std::uint64_t method = listed.integer(10, 2), name_size = listed.integer(28, 2),
                        extra_size = listed.integer(30, 2);
    std::uint64_t packed = listed.integer(20, 4), size = listed.integer(24, 4),
                  offset = listed.integer(42, 4);
    read_wide_fields(listed.part(46 + name_size, extra_size), {&size, &packed, &offset});
    require((method == 0 || method == 8) && listed.integer(8, 2) % 2 == 0,
            "{} is encrypted, or packed in a way that NumPy does not use", source);
    const ZipBytes local = all.record(offset, "PK\3\4");
    // Deflate shrinks nothing by more than 1032 times, and no two entries share their bytes.
    all.require_whole(packed <= unclaimed && (method == 0 ? size == packed : size / 1032 <= packed));
    unclaimed -= packed;
    entries.push_back({as_utf8(listed.part(46, name_size).view()),
                       local.part(30 + local.integer(26, 2) + local.integer(28, 2), packed).view(),
                       method == 8, size, static_cast<std::uint32_t>(listed.integer(16, 4))});
    at += 46 + name_size + extra_size + listed.integer(32, 2);
  }
  return entries;
}

std::string_view unzip(const ZipEntry& entry, std::string& room, const std::string& source) {
  std::string_view bytes = entry.stored;
  if (entry.is_deflated) {
    require_host_memory(static_cast<double>(entry.size), "unpacking " + source, "use a part of it");
    room.resize(entry.size);
    bytes = room;
  }
  require((!entry.is_deflated || inflate_all(entry.stored, room)) &&
              crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == entry.crc,
          "{} is damaged: its checksum does not match; copy or write it again", source);
  return bytes;
}

}  // namespace hf
