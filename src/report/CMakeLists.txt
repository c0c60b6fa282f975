find_package(PNG REQUIRED)

tessera_library(report USES core LINKS PNG::PNG)
