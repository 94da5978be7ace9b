/*
 * The headers in this folder declare what the library exports for the auxflow program alone. They
 * are not installed, plugins do not use them, and any release may change them. core/build.mk
 * gives them a symbol version that names the release.
 */
#ifndef PRIVATE_EXPORT_H
#define PRIVATE_EXPORT_H

#define AUXFLOW_PRIVATE __attribute__((visibility("default")))

#endif
