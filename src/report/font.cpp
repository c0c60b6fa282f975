#include "report/font.hpp"

#include <ft2build.h>
#include FT_FREETYPE_H

#include "core/error.hpp"
#include "core/library.hpp"
#include "core/unicode.hpp"
#include "core/words.hpp"

asm(".pushsection .rodata\n"
    "tessera_font_begin: .incbin \"" TESSERA_FONT_FILE
    "\"\n"
    "tessera_font_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const FT_Byte tessera_font_begin[], tessera_font_end[];

#define TESSERA_FREETYPE(function) freetype().find<decltype(function)>(#function)

namespace tessera::report {
namespace {

const Library& freetype() {
  static const Library library(TESSERA_FREETYPE_LIBRARY,
                               "a PNG needs FreeType, and an SVG does not");
  return library;
}

void check_freetype(FT_Error error) {
  if (error != 0) throw Error("FreeType failed with the code " + std::to_string(error));
}

}  // namespace

struct Font::Face {
  // Calls `visit` with each glyph and its place, in 64ths of a pixel, and returns the text's end.
  template <class Visit>
  FT_Pos lay_out(std::string_view text, int size, FT_Int32 flags, const Visit& visit) const {
    check_freetype(TESSERA_FREETYPE(FT_Set_Pixel_Sizes)(face, 0, size));
    FT_Pos place = 0;
    for (const char32_t character : characters_in(normalized(text))) {
      // The glyph is shifted by the fraction of a pixel at which it stands.
      FT_Vector shift{place % 64, 0};
      TESSERA_FREETYPE(FT_Set_Transform)(face, nullptr, &shift);
      check_freetype(TESSERA_FREETYPE(FT_Load_Char)(face, character < ' ' ? ' ' : character,
                                                    flags | FT_LOAD_TARGET_LIGHT));
      visit(*face->glyph, static_cast<int>(place / 64));
      place += face->glyph->linearHoriAdvance / 1024;
    }
    return place;
  }

  std::shared_ptr<FT_LibraryRec_> library;  // It owns the face.
  FT_Face face = nullptr;
};

Font::Font() : face_(std::make_unique<Face>()) {
  FT_Library library = nullptr;
  check_freetype(TESSERA_FREETYPE(FT_Init_FreeType)(&library));
  face_->library = {library, TESSERA_FREETYPE(FT_Done_FreeType)};
  const auto size = reinterpret_cast<std::intptr_t>(tessera_font_end) -
                    reinterpret_cast<std::intptr_t>(tessera_font_begin);
  check_freetype(
      TESSERA_FREETYPE(FT_New_Memory_Face)(library, tessera_font_begin, size, 0, &face_->face));
}

Font::~Font() = default;

double Font::width_of(std::string_view text, int size) const {
  return static_cast<double>(face_->lay_out(text, size, 0, [](const FT_GlyphSlotRec&, int) {})) /
         64;
}

void Font::draw(std::string_view text, int size, const Paint& paint) const {
  face_->lay_out(text, size, FT_LOAD_RENDER, [&](const FT_GlyphSlotRec& glyph, int start) {
    const FT_Bitmap& bitmap = glyph.bitmap;
    for (int row = 0; row < static_cast<int>(bitmap.rows); ++row) {
      for (int column = 0; column < static_cast<int>(bitmap.width); ++column)
        paint(start + glyph.bitmap_left + column, glyph.bitmap_top - row,
              bitmap.buffer[row * bitmap.pitch + column] / 255.0);
    }
  });
}

}  // namespace tessera::report
