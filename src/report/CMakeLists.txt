find_package(PNG REQUIRED)
find_package(Freetype REQUIRED)
find_file(TESSERA_FONT_FILE DejaVuSansMono.ttf REQUIRED DOC "The font of PNG pictures, which is copied into the program"
          PATHS /usr ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH ENV CONDA_PREFIX
          PATH_SUFFIXES fonts share/fonts/truetype/dejavu share/fonts/dejavu share/fonts/dejavu-sans-mono-fonts
                        share/fonts/truetype share/fonts/TTF)

tessera_library(report USES core LINKS PNG::PNG)
target_include_directories(tessera_report SYSTEM PRIVATE ${FREETYPE_INCLUDE_DIRS})
target_compile_definitions(tessera_report PRIVATE TESSERA_FONT_FILE="${TESSERA_FONT_FILE}")
tessera_loads(tessera_report TESSERA_FREETYPE_LIBRARY ${FREETYPE_LIBRARY_RELEASE} BUNDLED)
