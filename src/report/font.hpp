// DejaVu Sans Mono, which the build copies into the program, as a cluster node may have no fonts.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace tessera::report {

class Font {
 public:
  // Throws Error if FreeType cannot be loaded.
  Font();
  ~Font();

  // A pixel's place counts along the text from its start, and up from its baseline.
  using Paint = std::function<void(int along, int up, double cover)>;

  // Both take the size in pixels. A character that the font lacks is drawn as a box.
  [[nodiscard]] double width_of(std::string_view text, int size) const;
  void draw(std::string_view text, int size, const Paint& paint) const;

 private:
  struct Face;
  std::unique_ptr<Face> face_;
};

}  // namespace tessera::report
