# shellcheck shell=bash disable=SC2034,SC2154,SC1091
cp program lookup
stands_for=([./program]='./threads 3 40' ['234555.480735359,234555.480735671']=',999999')
