find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(DATE_INCLUDE_DIR date/date.h REQUIRED)

tessera_library(core SOURCES calendar.cpp child.cpp digest.cpp environment.cpp files.cpp library.cpp options.cpp
                             progress.cpp report.cpp text.cpp unicode.cpp
                LINKS ${XXHASH_LIBRARY} ${UTF8PROC_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(tessera_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR} ${DATE_INCLUDE_DIR})
include(CheckLibraryExists)
check_library_exists(${XXHASH_LIBRARY} XXH3_128bits_update_dispatch "" XXHASH_DISPATCHES)
if(XXHASH_DISPATCHES AND EXISTS ${XXHASH_INCLUDE_DIR}/xxh_x86dispatch.h)
  set_source_files_properties(digest.cpp PROPERTIES COMPILE_DEFINITIONS TESSERA_XXHASH_DISPATCHES)
endif()
target_link_libraries(tessera_core PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(tessera_core PUBLIC TESSERA_VERSION="${PROJECT_VERSION}")
# fmt/core.h compiles faster than fmt/format.h, but lacks fmt::format unless later versions are asked.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_definitions(tessera_core PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
