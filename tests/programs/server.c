/*
 * The program of "make demo": a small server that counts visits by user. Its client is in the same
 * process. About one request in two hundred is slow.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SEPARATE static __attribute__((noipa))
#define BUCKETS 1024
#define MOST_SESSIONS 400
#define REQUESTS 2000

struct session {
	struct session *next;
	unsigned user, visits, last_seen;
};

static struct session *buckets[BUCKETS];
static unsigned session_count, clock_now;

SEPARATE unsigned parse_request(const char *request)
{
	return (unsigned)strtoul(strchr(request, '=') + 1, NULL, 10);
}

SEPARATE void expire_sessions(void)
{
	for (size_t i = 0; i < BUCKETS; i++)
		for (struct session **link = &buckets[i], *session; (session = *link);) {
			if (clock_now - session->last_seen < MOST_SESSIONS / 2) {
				link = &session->next;
				continue;
			}
			*link = session->next;
			free(session);
			session_count--;
		}
}

SEPARATE struct session *find_session(unsigned user)
{
	struct session **bucket = &buckets[user % BUCKETS], *session;

	for (session = *bucket; session; session = session->next)
		if (session->user == user)
			return session;
	if (session_count == MOST_SESSIONS)
		expire_sessions();
	if (!(session = calloc(1, sizeof(*session))))
		exit(1);
	*session = (struct session){ .next = *bucket, .user = user };
	session_count++;
	return *bucket = session;
}

SEPARATE int handle_request(const char *request, char *reply, size_t room)
{
	struct session *session = find_session(parse_request(request));

	session->last_seen = ++clock_now;
	return snprintf(reply, room, "200 OK\nuser %u, visit %u\n", session->user,
			++session->visits) +
	       1;
}

SEPARATE int serve(int connection)
{
	char request[64] = "", reply[64];

	if (read(connection, request, sizeof(request) - 1) <= 0)
		return -1;

	int size = handle_request(request, reply, sizeof(reply));

	return write(connection, reply, (size_t)size) == size ? 0 : -1;
}

int main(void)
{
	char text[64];
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return 1;
	for (unsigned i = 0; i < REQUESTS; i++) {
		int size = snprintf(text, sizeof(text), "GET /visit?user=%u\n",
				    10000 + i * 7919 % 9001);

		if (write(ends[0], text, (size_t)size) != size || serve(ends[1]) ||
		    read(ends[0], text, sizeof(text)) <= 0)
			return 1;
	}
	return 0;
}
