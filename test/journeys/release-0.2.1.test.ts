import { testTakeOver } from '../lab/take-over.ts';

testTakeOver({ version: '0.2.1', commit: 'ce17ff0' });
