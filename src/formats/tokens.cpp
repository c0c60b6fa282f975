#include "formats/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"

namespace tessera {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view name_letters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

bool among(std::string_view set, char c) { return set.find(c) != std::string_view::npos; }

}  // namespace

std::string name_in_formula(const std::string& name) {
  const bool is_plain = name.find_first_not_of(name_letters) == std::string::npos &&
                        name.find_first_not_of(digits) == 0;
  return is_plain ? name : '`' + name + '`';
}

Tokens::Tokens(std::string content, std::string source, bool is_file)
    : text_(std::make_shared<const std::string>(std::move(content))),
      source_(std::move(source)),
      is_file_(is_file) {
  if (among(text(), '\0'))
    throw InputError(source_ + " is not plain text; unpack it, or save it as UTF-8");
  if (text().starts_with("\xEF\xBB\xBF")) at_ = line_start_ = 3;
  next_ = scan();
}

Tokens::Token Tokens::take() { return std::exchange(next_, scan()); }

bool Tokens::at(std::string_view word) const {
  return !next_.is_quoted && std::ranges::equal(next_.text, word, {}, [](char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
  });
}

bool Tokens::accept(std::string_view word) {
  if (!at(word)) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view word) {
  if (!accept(word)) throw expected(fmt::format("'{}'", word));
}

InputError Tokens::error(const Token& where, const std::string& problem) const {
  return InputError(is_file_
                        ? fmt::format("{}:{}:{}: {}", source_, where.line, where.column, problem)
                        : fmt::format("{}, column {}: {}", source_, where.column, problem));
}

InputError Tokens::expected(const std::string& wanted) const {
  const std::string found = next_.kind != Kind::end ? "found '" + next_.text + "'"
                            : is_file_              ? "the file ends here; is it truncated?"
                                                    : "it ends here";
  if (!is_file_ && (at("\"") || at("'")))
    return error(next_, fmt::format("expected {}, but {}; a name is quoted with backquotes, as in "
                                    "`monthly income`",
                                    wanted, found));
  return error(next_, fmt::format("expected {}, but {}", wanted, found));
}

Tokens::Token Tokens::here() const {
  return {Kind::end, {}, line_, static_cast<int>(at_ - line_start_) + 1};
}

void Tokens::skip_to(std::size_t position) {
  for (; at_ < std::min(position, text().size()); ++at_) {
    if (text()[at_] == '\n' || (text()[at_] == '\r' && text()[at_ + 1] != '\n')) {
      ++line_;
      line_start_ = at_ + 1;
    }
  }
}

// Within a comment, Ibex takes a star together with the character after it. It so misses the end in
// **/, and goes on to the next comment's.
void Tokens::skip_comment() {
  const std::size_t end = text().find("*/", at_ + 2);
  if (end == std::string::npos) throw error(here(), "this comment is never closed");
  if (at_ >= ibex_comment_end_) {
    std::size_t star = text().find('*', at_ + 2);
    while (star < text().size() - 1 && text()[star + 1] != '/') star = text().find('*', star + 2);
    ibex_comment_end_ = star < text().size() - 1 ? star + 2 : 0;
  }
  skip_to(end + 2);
}

void Tokens::skip_blanks() {
  for (;;) {
    skip_to(text().find_first_not_of(" \t\r\n\f\x1a", at_));
    if (text().compare(at_, 2, "//") == 0) {
      if (!is_file_) throw error(here(), "// would start a comment; to divide, write /");
      skip_to(text().find_first_of("\r\n", at_));
    } else if (text().compare(at_, 2, "/*") == 0) {
      skip_comment();
    } else if (text().compare(at_, 2, "\xC2\xA0") == 0) {  // a no-break space, pasted from a page
      skip_to(at_ + 2);
    } else {
      return;
    }
  }
}

// A string's character at its size is '\0', which ends every run.
std::size_t Tokens::end_of_number() const {
  const auto past_digits = [&](std::size_t from) {
    while (among(digits, text()[from])) ++from;
    return from;
  };
  std::size_t end = past_digits(at_);
  if (text()[end] == '.') end = past_digits(end + 1);
  if (among("eE", text()[end])) {
    const std::size_t exponent = end + (among("+-", text()[end + 1]) ? 2 : 1);
    if (among(digits, text()[exponent])) end = past_digits(exponent);
  }
  return end;
}

Tokens::Token Tokens::scan() {
  const int line_before = line_;
  skip_blanks();
  Token token = here();
  token.opens_line = line_ > line_before;
  if (at_ == text().size()) return token;
  if (at_ < ibex_comment_end_)
    throw error(token,
                "Ibex takes this for part of the comment before, as that ends in **/; put a space "
                "before that comment's */");
  const char first = text()[at_];
  std::size_t end = at_ + 1;
  if (first == '`' && !is_file_) {
    end = text().find('`', end);
    if (end == std::string::npos || end == at_ + 1)
      throw error(token, "a name and another backquote must follow this one");
    token.kind = Kind::name;
    token.is_quoted = true;
    token.text = text().substr(at_ + 1, end - at_ - 1);
    skip_to(end + 1);
    return token;
  }
  if (among(digits, first) || (first == '.' && among(digits, text()[end]))) {
    token.kind = Kind::number;
    end = end_of_number();
    if (text()[end] == '.' && among(digits, text()[end + 1]))
      throw error(token, "this number has a point too many");
  } else if (first == '#' && among(name_letters, text()[end])) {
    token.kind = Kind::number;
    while (among(name_letters, text()[end])) ++end;
  } else if (among(name_letters, first)) {
    token.kind = Kind::name;
    while (among(name_letters, text()[end])) ++end;
  } else if (first > ' ' && first <= '~') {
    token.kind = Kind::sign;
    if (among("<>=", first) ? text()[end] == '=' : first == '.' && among("*/^", text()[end])) ++end;
  } else {
    throw error(token,
                fmt::format("this character is not ASCII; write signs as -, *, ^, <= and >={}",
                            is_file_ ? "" : ", and put such a name between backquotes"));
  }
  token.text = text().substr(at_, end - at_);
  at_ = end;
  return token;
}

}  // namespace tessera
