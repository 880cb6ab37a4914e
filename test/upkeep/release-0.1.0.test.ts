import { testTakeOver } from '../lab/take-over.ts';

testTakeOver({ version: '0.1.0', commit: 'e971c36' });
