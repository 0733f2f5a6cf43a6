# Run by cpack. Debian compresses man pages, and its zsh looks for packages' completions in a folder of its own.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
execute_process(COMMAND gzip --best --no-name ${share}/man/man1/opscope.1 COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
