find_package(PNG REQUIRED)

tessera_library(report SOURCES axes.cpp chart.cpp diagram.cpp draw.cpp gallery.cpp html.cpp markup.cpp png.cpp svg.cpp
                USES core LINKS PNG::PNG)
