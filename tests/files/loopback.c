/*
 * debuginfod listens on every interface, and has no option against that. Preloaded, this keeps it
 * on loopback and on a free port, whose number it writes to the file "port".
 */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The headers declare bind() with a transparent union, which not every compiler lets one match. */
int bind_to_loopback(int listener, const struct sockaddr *wanted, socklen_t size) __asm__("bind");

int bind_to_loopback(int listener, const struct sockaddr *wanted, socklen_t size)
{
	union {
		struct sockaddr any;
		struct sockaddr_in old;
		struct sockaddr_in6 mapped;
	} address = { .old = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) } };

	if (wanted->sa_family != AF_INET && wanted->sa_family != AF_INET6)
		return (int)syscall(SYS_bind, listener, wanted, size);
	if (wanted->sa_family == AF_INET6)
		address.mapped = (struct sockaddr_in6){
			AF_INET6, .sin6_addr.s6_addr = { [10] = 0xff, 0xff, 127, 0, 0, 1 }
		};
	if (syscall(SYS_bind, listener, &address, size) ||
	    getsockname(listener, &address.any, &size))
		return -1;

	FILE *file = fopen("port", "we");

	if (!file)
		return -1;
	fprintf(file, "%d", ntohs(address.old.sin_port));
	return fclose(file);
}
