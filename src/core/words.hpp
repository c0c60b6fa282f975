// Cuts free text into words. The rule looks at one character at a time, so that exported code can
// follow it with two small tables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

// A run of letters, digits and accents is a word. So is each punctuation mark, each symbol, and
// each character of the Chinese and Japanese scripts, which put no spaces between words.
enum class CharacterKind : std::uint8_t { space, letter, single };

inline constexpr char32_t unicode_end = 0x110000;

CharacterKind kind_of(char32_t character);
// The character without its case, and with its accents apart.
std::u32string folded_character(char32_t character);

// The text must be UTF-8. The words are folded.
std::vector<std::string> words_in(std::string_view text);
std::u32string characters_in(std::string_view text);

}  // namespace tessera
