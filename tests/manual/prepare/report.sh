# shellcheck shell=bash disable=SC2034
stands_for=([./program]='./program 20')
